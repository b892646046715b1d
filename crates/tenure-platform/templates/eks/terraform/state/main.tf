# The bucket for the clusters' state. Apply it once; its own state is local, and may be lost.

terraform {
  required_version = ">= 1.10"

  required_providers {
    aws = { source = "hashicorp/aws", version = "~> 6.46.0" }
  }
}

provider "aws" {
  region = "@@region@@"
}

# New buckets are private and encrypted.
resource "aws_s3_bucket" "state" {
  bucket = "@@state_bucket@@"

  lifecycle {
    prevent_destroy = true
  }
}

resource "aws_s3_bucket_versioning" "state" {
  bucket = aws_s3_bucket.state.id

  versioning_configuration {
    status = "Enabled"
  }
}
