- id: tenure
  name: tenure check
  description: Finds ownership faults across Terraform, Helm and Argo CD
  entry: tenure check
  language: system
  # A fault lies between files, so any of them starts one run over the whole repository.
  files: (\.(tf|tofu|tfvars|hcl|json|ya?ml|tpl)|(^|/)tenure\.toml)$
  pass_filenames: false
