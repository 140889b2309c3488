# kustomization.yaml says why this is here, and deletes it.
apiVersion: cadenza.dev/v1alpha1
kind: Placeholder
metadata: {name: placeholder}
