apiVersion: v2
name: alerts
description: Alert rules for Argo CD's Applications
version: 1.0.0
