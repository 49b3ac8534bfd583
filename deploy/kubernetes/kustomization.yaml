# NATS, workers, a writer and a sample job, for a MySQL that you already have. No pod starts until
# the secret "towline" exists: docs/deploying.md has the command that makes it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: towline
resources:
  - namespace.yaml
  - nats.yaml
  - worker.yaml
  - writer.yaml
  - job.yaml
images:
  # Where you pushed the image of deploy/Dockerfile.
  - name: towline
    newName: registry.example.com/towline
    newTag: v1
configMapGenerator:
  - name: nats
    files: [nats.conf]
