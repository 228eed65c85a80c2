apiVersion: v2
name: traefik-crd
description: Stands in for k3s's, whose CRDs are ordinary templates that an uninstall deletes
version: 1.0.0
