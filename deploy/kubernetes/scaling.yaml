# Prometheus reads the queues' depth from the API, and KEDA asks for one worker for each `threshold` waiting units.
#
# - A run queues only about as many units as the fleet can work on, so keep `threshold` below a worker's concurrency.
# - Workers are what fills the queues and fires schedules, so never scale to zero.
# - Every replica of the API reports the same queues, hence `max` before `sum`.
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: api # Add the labels that your Prometheus's podMonitorSelector asks for.
spec:
  selector:
    matchLabels: {app: traverse-api}
  podMetricsEndpoints:
    - port: http
      path: /metrics
      interval: 15s
      authorization:
        type: Bearer
        credentials: {name: traverse, key: TRAVERSE_API_TOKEN}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker-io
spec:
  scaleTargetRef: {name: worker-io}
  minReplicaCount: 1
  maxReplicaCount: 10
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown:
          stabilizationWindowSeconds: 300
          policies:
            - {type: Pods, value: 1, periodSeconds: 60}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring.svc:9090 # Your Prometheus.
        query: sum(max by (stage) (avg_over_time(traverse_queue_depth{namespace="traverse", stage=~"fetch|call"}[1m])))
        threshold: "16"
        ignoreNullValues: "false" # A failed scrape is not an empty queue.
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: worker-cpu
spec:
  scaleTargetRef: {name: worker-cpu}
  minReplicaCount: 1
  maxReplicaCount: 10
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown:
          stabilizationWindowSeconds: 300
          policies:
            - {type: Pods, value: 1, periodSeconds: 60}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring.svc:9090 # Your Prometheus.
        query: sum(max by (stage) (avg_over_time(traverse_queue_depth{namespace="traverse", stage=~"crawl|prepare|assemble"}[1m])))
        threshold: "3"
        ignoreNullValues: "false" # A failed scrape is not an empty queue.
