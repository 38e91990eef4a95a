# Gives each pod of the job a name that the others can resolve.
apiVersion: v1
kind: Service
metadata:
  name: mckgc-train
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {batch.kubernetes.io/job-name: mckgc-train}
---
# torch.distributed has no authentication, and its processes run what they are sent. So only they may reach each other.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: mckgc-train
spec:
  podSelector:
    matchLabels: {batch.kubernetes.io/job-name: mckgc-train}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {batch.kubernetes.io/job-name: mckgc-train}
