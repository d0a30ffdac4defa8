site_name: fractal-engine
site_description: Tells whether a policy's objective has a gradient, at which scales, and why.
theme:
  name: readthedocs
  navigation_depth: 2

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - index.md
  - Start:
      - first-analysis.md
      - tutorial.md
      - verdicts.md
      - advice.md
      - agents.md
  - Run:
      - scenarios.md
      - store.md
      - reports.md
      - cluster.md
  - Extend:
      - plugins.md
      - compiler.md
      - architecture.md
  - Look up:
      - estimators.md
      - command-line.md
      - python-api.md
  - Evidence:
      - paper.md
      - validation.md
      - performance.md
