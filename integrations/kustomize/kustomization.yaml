# Teaches Kustomize the fields of Cadenza's kinds. Name this folder under `components`.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configurations: [fields.yaml]
components: [schema]

# A schema takes the place of the built-in one, unless Kustomize has already read that, which it does on meeting a kind
# that it does not know. Without this object, a patch of a Deployment could replace all its containers.
resources: [placeholder.yaml]
patches:
  - patch: |
      apiVersion: cadenza.dev/v1alpha1
      kind: Placeholder
      metadata: {name: placeholder}
      $patch: delete
