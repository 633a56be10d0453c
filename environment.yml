# The project with its view and train extras, where pip would have to compile PyBullet. docs/install.md has the steps.
name: gt-race
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - pybullet
  - pytorch-cpu>=2.13 # or pytorch-gpu
  - pip
  - pip:
      - .[view,train]
