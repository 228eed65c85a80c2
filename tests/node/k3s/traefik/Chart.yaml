apiVersion: v2
name: traefik
description: Stands in for the chart that k3s bundles, with its names, labels and arguments
version: 1.0.0
