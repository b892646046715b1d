apiVersion: v2
name: root
description: The root Application and its project
# Raise it with every change, or Terraform plans none.
version: 1.0.0
