# See docs/how-to/deploy.md. The Secret `intakt` must exist.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: intakt
resources: [account.yaml, server.yaml, sources.yaml, workers.yaml, relay.yaml, upkeep.yaml]
images:
  - {name: intakt, newName: intakt, newTag: 0.2.0}  # where you pushed it
replicas:
  - {name: intakt-server, count: 2}
  - {name: intakt-sources, count: 1}
  - {name: intakt-worker, count: 2}
  - {name: intakt-relay, count: 0}  # 1, once the Secret has INTAKT_PUBSUB_PROJECT
configMapGenerator:
  - name: intakt-project
    files: [intakt.yaml]  # and the pipelines' scripts
patches:
  - {target: {kind: Deployment}, path: every-deployment.yaml}
  - {target: {kind: CronJob}, path: every-cronjob.yaml}
