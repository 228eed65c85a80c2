# A trial beside Traefik. rsedge serves the same Ingresses on a cluster address, and leaves
# ports 80 and 443, the default class and the status of those Ingresses to Traefik.
service:
  type: ClusterIP
ingressClass:
  default: false
  classless: true
  others: [traefik]
