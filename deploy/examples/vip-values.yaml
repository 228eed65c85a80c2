# Chart values for an address that keepalived or kube-vip moves between the nodes.
#   helm install rsedge charts/rsedge -n kube-system -f deploy/examples/vip-values.yaml
# Each node listens on all its addresses, so it answers on the VIP as soon as it holds it.
# Have keepalived check http://127.0.0.1:9180/readyz, so that the VIP leaves a node before its pod stops.
hostNetwork: true
publish:
  addresses: [192.0.2.10]
