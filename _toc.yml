format: jb-book
root: book/welcome
parts:
  - caption: Background
    chapters:
      - file: book/guides/sde-primer
  - caption: The model
    chapters:
      - file: book/01-forward-process
      - file: book/02-reverse-sde
      - file: book/03-partition
      - file: book/04-score-matching
  - caption: The theory
    chapters:
      - file: book/05-wasserstein-rates
      - file: book/06-intrinsic-dimension
      - file: book/07-error-budget
      - file: book/08-main-theorem
  - caption: The experiment
    chapters:
      - file: book/09-known-dimension
      - file: book/10-ddpm-experiment
  - caption: Guides
    chapters:
      - file: book/guides/your-data
      - file: book/guides/gpu
  - caption: Reference
    chapters:
      - file: book/reference/notation
      - file: book/reference/paper
      - file: book/reference/api
      - file: book/reference/command-line
      - file: book/reference/files
      - file: book/reference/benchmarks
      - file: book/reference/architecture
      - file: book/reference/writing
      - file: book/reference/bibliography
