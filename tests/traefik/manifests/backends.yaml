# Services that the other files share. Each selects its pods by name; pods.rs lists them.
apiVersion: v1
kind: Service
metadata: {name: one}
spec: {selector: {pods: one}, ports: [{name: http, port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: two}
spec: {selector: {pods: two}, ports: [{name: http, port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: three}
spec: {selector: {pods: three}, ports: [{name: http, port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: far, namespace: other}
spec: {selector: {pods: three}, ports: [{name: http, port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: pair}
spec: {selector: {pods: one.two}, ports: [{name: http, port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: pages}
spec: {selector: {pods: pages}, ports: [{name: http, port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: greeter}
spec: {selector: {pods: greeter}, ports: [{name: http, port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: dead}
spec: {selector: {pods: dead}, ports: [{name: http, port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: half-dead}
spec: {selector: {pods: dead.one}, ports: [{name: http, port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: unready}
spec: {selector: {pods: unready}, ports: [{name: http, port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: leaving}
spec: {selector: {pods: leaving}, ports: [{name: http, port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: mixed}
spec: {selector: {pods: one.leaving.unready}, ports: [{name: http, port: 80}]}
---
apiVersion: v1
kind: Service
metadata: {name: secure}
spec: {selector: {pods: two}, ports: [{name: web, port: 443}, {name: https-alt, port: 9443}]}
---
apiVersion: v1
kind: Service
metadata: {name: app-protocol}
spec: {selector: {pods: one}, ports: [{name: http, port: 80, appProtocol: kubernetes.io/h2c}]}
---
apiVersion: v1
kind: Service
metadata: {name: external}
spec: {type: ExternalName, externalName: 10.0.1.3, ports: [{name: http, port: 30080}]}
---
apiVersion: v1
kind: Service
metadata:
  name: native
  annotations:
    traefik.ingress.kubernetes.io/service.nativelb: "true"
spec:
  clusterIP: 10.43.0.80
  selector: {pods: one}
  ports: [{name: http, port: 30080}, {name: udp, port: 30080, protocol: UDP}]
---
apiVersion: v1
kind: Service
metadata:
  name: node-port
  annotations:
    traefik.ingress.kubernetes.io/service.nodeportlb: "true"
spec: {type: NodePort, selector: {pods: one}, ports: [{name: http, port: 80, nodePort: 30080}]}
---
apiVersion: v1
kind: Node
metadata: {name: node}
spec: {}
status: {addresses: [{type: InternalIP, address: 10.0.1.10}]}
