# shellcheck shell=bash
# Plays a k3s server for the commands in STEPS.md. Its /etc is under $SERVER.

sudo() {
  local words=("${@/#\/etc\//$SERVER/etc/}")
  case $1 in
    mkdir | tee | rm) "${words[@]}" ;;
    systemctl) start_k3s ;;
    *) echo "sudo $1 is not part of the rehearsal" >&2; return 1 ;;
  esac
}

# As k3s's Helm controller does. It removes both charts at once, so take the worse order: the CRDs first.
start_k3s() {
  local chart
  for chart in traefik-crd traefik; do
    if grep -qrs 'disable+: \[traefik\]' "$SERVER/etc/rancher/k3s"; then
      helm uninstall $chart -n kube-system && kubectl -n kube-system delete helmchart $chart || return
    else
      helm install $chart "tests/node/k3s/$chart" -n kube-system &&
        kubectl wait --for=condition=Established crd/middlewares.traefik.io crd/helmcharts.helm.cattle.io &&
        kubectl create -f - <<YAML || return
apiVersion: helm.cattle.io/v1
kind: HelmChart
metadata: {namespace: kube-system, name: $chart}
spec: {chart: "https://%{KUBERNETES_API}%/static/charts/$chart-1.0.0.tgz"}
YAML
    fi
  done
}
