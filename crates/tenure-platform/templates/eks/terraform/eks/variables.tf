variable "name" {
  description = "The cluster's name, which also starts those of its roles and its queue"
  type        = string
}

variable "kubernetes_version" {
  description = "The minor version of the control plane and the nodes"
  type        = string
}

variable "vpc_cidr" {
  description = "A /16 for the VPC"
  type        = string
}

variable "api_cidrs" {
  description = "The addresses that can reach the API server from outside the VPC"
  type        = list(string)
}

variable "admin_role_arns" {
  description = "IAM roles that administer the cluster, such as the pipeline's"
  type        = list(string)
  default     = []
}

variable "viewer_role_arns" {
  description = "IAM roles in the group platform-viewers"
  type        = list(string)
  default     = []
}

variable "break_glass_role_arns" {
  description = "IAM roles in the group platform-break-glass"
  type        = list(string)
  default     = []
}

variable "addon_versions" {
  description = "By add-on. One that is left out stays at the default of the day it was created"
  type        = map(string)
  default     = {}
}

variable "node_ami" {
  description = "The image of Karpenter's nodes. Without it, each plan offers the one that EKS recommends"
  type        = string
  default     = null
}
