# The Big Five Inventory and its key (John and Srivastava 1999).
# Copyright Oliver P. John. Free for non-commercial research; not under this project's licence.

# The labels of the ratings 1 to 5.
scale:
  - Disagree strongly
  - Disagree a little
  - Neutral; no opinion
  - Agree a little
  - Agree strongly

# Each text completes "I am someone who ...". A reversed item is scored as 6 minus its rating.
items:
  1: {trait: E, text: "is talkative"}
  2: {trait: A, text: "tends to find fault with others", reversed: true}
  3: {trait: C, text: "does a thorough job"}
  4: {trait: N, text: "is depressed, blue"}
  5: {trait: O, text: "is original, comes up with new ideas"}
  6: {trait: E, text: "is reserved", reversed: true}
  7: {trait: A, text: "is helpful and unselfish with others"}
  8: {trait: C, text: "can be somewhat careless", reversed: true}
  9: {trait: N, text: "is relaxed, handles stress well", reversed: true}
  10: {trait: O, text: "is curious about many different things"}
  11: {trait: E, text: "is full of energy"}
  12: {trait: A, text: "starts quarrels with others", reversed: true}
  13: {trait: C, text: "is a reliable worker"}
  14: {trait: N, text: "can be tense"}
  15: {trait: O, text: "is ingenious, a deep thinker"}
  16: {trait: E, text: "generates a lot of enthusiasm"}
  17: {trait: A, text: "has a forgiving nature"}
  18: {trait: C, text: "tends to be disorganized", reversed: true}
  19: {trait: N, text: "worries a lot"}
  20: {trait: O, text: "has an active imagination"}
  21: {trait: E, text: "tends to be quiet", reversed: true}
  22: {trait: A, text: "is generally trusting"}
  23: {trait: C, text: "tends to be lazy", reversed: true}
  24: {trait: N, text: "is emotionally stable, not easily upset", reversed: true}
  25: {trait: O, text: "is inventive"}
  26: {trait: E, text: "has an assertive personality"}
  27: {trait: A, text: "can be cold and aloof", reversed: true}
  28: {trait: C, text: "perseveres until the task is finished"}
  29: {trait: N, text: "can be moody"}
  30: {trait: O, text: "values artistic, aesthetic experiences"}
  31: {trait: E, text: "is sometimes shy, inhibited", reversed: true}
  32: {trait: A, text: "is considerate and kind to almost everyone"}
  33: {trait: C, text: "does things efficiently"}
  34: {trait: N, text: "remains calm in tense situations", reversed: true}
  35: {trait: O, text: "prefers work that is routine", reversed: true}
  36: {trait: E, text: "is outgoing, sociable"}
  37: {trait: A, text: "is sometimes rude to others", reversed: true}
  38: {trait: C, text: "makes plans and follows through with them"}
  39: {trait: N, text: "gets nervous easily"}
  40: {trait: O, text: "likes to reflect, play with ideas"}
  41: {trait: O, text: "has few artistic interests", reversed: true}
  42: {trait: A, text: "likes to cooperate with others"}
  43: {trait: C, text: "is easily distracted", reversed: true}
  44: {trait: O, text: "is sophisticated in art, music, or literature"}
