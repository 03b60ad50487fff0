version: 2
updates:
  - package-ecosystem: cargo
    directory: /
    schedule: {interval: weekly}
    groups:
      # These must move together.
      kube: {patterns: [kube, k8s-openapi, schemars, hyper-rustls, secrecy]}
      others: {patterns: ["*"], update-types: [minor, patch]}
  - package-ecosystem: github-actions
    directory: /
    schedule: {interval: monthly}
