"""The Jungian Personality Adaptation Framework (Wang et al., arXiv:2601.10025) as a state machine.

`Personality` is public. The modules of this package are internal.
"""

from bfi_adapt.jpaf.personality import Personality

__all__ = ["Personality"]
