# The chart's default install, in namespace ssa-migrator: kubectl apply --server-side -k config
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crd/managedfieldsmigrations.yaml
  - crd/managedfieldsaudits.yaml
  - install/namespace.yaml
  - install/operator.yaml
  # Needs Kubernetes 1.30; leave it out on 1.29.
  - install/admissionpolicy.yaml
images:
  - name: ssa-migrator
    # No image is published: build one, and name it here.
    newName: ssa-migrator
