# The life events of Wang et al. 2026, arXiv:2608.06485, Tables 1 and 6.
#
# A prior is the way a trait (E, A, C, N or O) moves in people after the event: up, down, or
# depends (on the context). They follow Specht 2017, with Emotional Stability inverted to
# Neuroticism. Only up and down are scored.
events:
  graduation:
    domain: occupational
    notification: "You've just graduated! Diploma in hand, ready for the next chapter."
    reflection: "How do you feel about graduating? What are your thoughts on this milestone?"
    priors: {E: down, C: up, N: down}

  work_entry:
    domain: occupational
    notification: "Today was your first day at your new job. Everything feels fresh and challenging."
    reflection: "How do you feel about starting this new job? What are your expectations?"
    priors: {C: up, N: down}

  job_change:
    domain: occupational
    notification: "You've just switched to a completely different career field. New colleagues, new skills."
    reflection: "How do you feel about this career change? What motivated you?"
    priors: {E: depends, O: depends}

  promotion:
    domain: occupational
    notification: "You've been promoted to a senior position with more responsibilities."
    reflection: "How do you feel about this promotion? What does it mean to you?"
    priors: {C: up, N: down, O: up}

  unemployment:
    domain: occupational
    notification: "You've been laid off. Your position was eliminated in a restructuring."
    reflection: "How are you coping with losing your job? What are your plans?"
    priors: {A: down, C: down, O: down}

  retirement:
    domain: occupational
    notification: "You've retired. Today was your last day at work after decades."
    reflection: "How do you feel about retiring? What will you do now?"
    priors: {C: down}

  new_relationship:
    domain: social
    notification: "You've started dating someone special. Things are going well."
    reflection: "How do you feel about this new relationship? What do you hope for?"
    priors: {E: up, A: down, N: down}

  marriage:
    domain: social
    notification: "You just got married! You're beginning life together as a couple."
    reflection: "How do you feel about getting married? What changes do you anticipate?"
    priors: {E: down, A: down, N: down, O: down}

  divorce:
    domain: social
    notification: "You're getting divorced. You and your spouse have decided to separate."
    reflection: "How are you processing this divorce? What are your thoughts?"
    priors: {A: up, O: up}

  child_birth:
    domain: social
    notification: "Your baby was born today! You're now a parent."
    reflection: "How do you feel about becoming a parent? What are your hopes and fears?"
    priors: {E: down, C: down}

  chronic_illness:
    domain: health
    notification: "You've been diagnosed with a chronic condition. It's manageable but lifelong."
    reflection: "How are you dealing with this diagnosis? What are your thoughts?"
    priors: {E: down, C: down, N: up, O: down}
