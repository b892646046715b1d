terraform {
  required_version = ">= 1.10"

  required_providers {
    helm = {
      source  = "hashicorp/helm"
      version = "~> 3.1"
    }
  }

  backend "s3" {
    bucket       = "example-platform-state"
    key          = "prod/platform.tfstate"
    region       = "eu-west-1"
    use_lockfile = true
  }
}

provider "helm" {
  kubernetes = {
    config_path    = "~/.kube/config"
    config_context = "prod"
  }
}
