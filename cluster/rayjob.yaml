# `kubectl apply -f cluster/rayjob.yaml`, once each YOUR_... is filled in. It needs KubeRay 1.6 or
# later. See docs/clusters.md.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: quorum-cache
spec:
  accessModes: [ReadWriteMany]
  storageClassName: YOUR_SHARED_STORAGE_CLASS
  resources:
    requests: { storage: 1Ti }
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: quorum
spec:
  # The weights come first, while no GPU is paid for. With a fixed run_id, a second try resumes.
  entrypoint: >-
    bash -c 'python jobs/download.py experiment=eu26 &&
    python jobs/evaluate.py experiment=eu26 store=s3://YOUR_BUCKET/quorum run_id=eu26 budget_usd=500'
  backoffLimit: 1
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 600
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: { mode: token }
    enableInTreeAutoscaling: true
    autoscalerOptions: { version: v2, idleTimeoutSeconds: 60 }

    # Runs the job, the judges and the budget. It offers no CPU, so no model is placed on it.
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams: { num-cpus: "0" }
      template:
        metadata:
          annotations: { cluster-autoscaler.kubernetes.io/safe-to-evict: "false" }
        spec:
          restartPolicy: Never
          containers:
            - name: ray-head
              image: &image YOUR_REGISTRY/quorum:latest
              # API keys, HF_TOKEN and the store's credentials. No worker gets them.
              envFrom:
                - secretRef: { name: quorum-keys }
              resources:
                limits: { cpu: "6", memory: 24Gi }
              volumeMounts: &mounts
                - { name: cache, mountPath: /cache }
          volumes: &volumes
            - name: cache
              persistentVolumeClaim: { claimName: quorum-cache }

    # Ray counts GPUs, not their memory, so the selector must pick nodes with 80 GB or more a GPU.
    # Those nodes may be spot ones: a reclaimed worker costs its batches in progress.
    workerGroupSpecs:
      # For any shipped model up to 26B.
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 6
        rayStartParams: {}
        template:
          spec:
            <<: &on_gpu_nodes
              restartPolicy: Never
              nodeSelector: { YOUR_GPU_NODE_LABEL: YOUR_GPU_NODE_VALUE }
              tolerations:
                - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
              volumes: *volumes
            containers:
              - name: ray-worker
                image: *image
                resources:
                  limits: { cpu: "8", memory: 96Gi, nvidia.com/gpu: 1 }
                volumeMounts: *mounts

      # For llama-3-70b.
      - groupName: gpu-x4
        replicas: 0
        minReplicas: 0
        maxReplicas: 1
        rayStartParams: {}
        template:
          spec:
            <<: *on_gpu_nodes
            containers:
              - name: ray-worker
                image: *image
                resources:
                  limits: { cpu: "32", memory: 384Gi, nvidia.com/gpu: 4 }
                volumeMounts: *mounts

      # So that a model for the CPU does not start a GPU.
      - groupName: cpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 1
        rayStartParams: {}
        template:
          spec:
            restartPolicy: Never
            volumes: *volumes
            containers:
              - name: ray-worker
                image: *image
                resources:
                  limits: { cpu: "8", memory: 16Gi }
                volumeMounts: *mounts
