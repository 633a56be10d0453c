# The project with its view and train extras, on the Python that it needs. docs/install.md has the steps.
name: gt-race
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - cxx-compiler # for PyBullet
  - pip
  - pip:
      - .[view,train]
