# Lets an overlay's `images` also change KLAMM_IMAGE, which is what a new cluster runs.
images:
  - kind: Deployment
    path: spec/template/spec/containers[]/env[]/value
