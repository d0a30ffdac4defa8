"""From J on a ladder of scales to a verdict. `docs/verdicts.md` states the rules."""
