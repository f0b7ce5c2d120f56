# `ray up cluster/gcp.yaml`, once each YOUR_... is filled in. See docs/clusters.md.
cluster_name: quorum
auth_mode: token
max_workers: 8
upscaling_speed: 8.0
idle_timeout_minutes: 2

provider:
  type: gcp
  project_id: YOUR_PROJECT
  region: us-central1
  availability_zone: us-central1-a

auth:
  ssh_user: ubuntu

docker:
  image: us-central1-docker.pkg.dev/YOUR_PROJECT/quorum/quorum:latest
  container_name: quorum
  disable_automatic_runtime_detection: true
  run_options:
    - --volume /mnt/cache:/cache
    - --ulimit nofile=65536:65536
  # The secret holds NAME=value lines. The head's shell reads it, and Ray never sees it.
  head_run_options:
    - --env-file <(gcloud secrets versions access latest --secret=quorum-keys)

head_node_type: head
available_node_types:
  # Runs the job, the judges and the budget. It offers no CPU, so no model is placed on it.
  head:
    resources: { CPU: 0 }
    node_config:
      machineType: n2-standard-8
      disks: &disks
        - boot: true
          autoDelete: true
          type: PERSISTENT
          initializeParams:
            diskSizeGb: 200
            diskType: zones/us-central1-a/diskTypes/pd-ssd
            sourceImage: projects/deeplearning-platform-release/global/images/family/common-cu129-ubuntu-2404-nvidia-580
      serviceAccounts:
        - email: quorum-head@YOUR_PROJECT.iam.gserviceaccount.com
          scopes: ["https://www.googleapis.com/auth/cloud-platform"]

  # One A100 of 80 GB, for any shipped model up to 26B. Ray counts GPUs, not their memory, so a
  # type with smaller ones would be handed models that do not fit.
  gpu:
    resources: { CPU: 12, GPU: 1 }
    min_workers: 0
    max_workers: 6
    docker: &with_gpus
      worker_run_options: [--gpus all]
    node_config:
      <<: &worker
        disks: *disks
        serviceAccounts:
          - email: quorum-worker@YOUR_PROJECT.iam.gserviceaccount.com
            scopes: ["https://www.googleapis.com/auth/cloud-platform"]
        scheduling:
          onHostMaintenance: TERMINATE
          automaticRestart: false
          # A reclaimed worker costs its batches in progress. Remove these lines to pay on demand.
          provisioningModel: SPOT
          instanceTerminationAction: DELETE
      machineType: a2-ultragpu-1g

  # For llama-3-70b.
  gpu-x4:
    resources: { CPU: 48, GPU: 4 }
    min_workers: 0
    max_workers: 1
    docker: *with_gpus
    node_config:
      <<: *worker
      machineType: a2-ultragpu-4g

  # So that a model for the CPU does not start a GPU.
  cpu:
    resources: { CPU: 8 }
    min_workers: 0
    max_workers: 1
    node_config:
      <<: *worker
      machineType: n2-standard-8

initialization_commands:
  # The machine image has NVIDIA's driver and container toolkit, but no Docker.
  - >-
    (command -v docker && command -v mount.nfs) || (sudo apt-get update -q &&
    sudo apt-get -o DPkg::Lock::Timeout=300 install -qy docker.io nfs-common)
  - sudo usermod -aG docker $USER
  - gcloud auth configure-docker --quiet us-central1-docker.pkg.dev
  - >-
    mountpoint -q /mnt/cache || (sudo mkdir -p /mnt/cache &&
    sudo mount -t nfs -o hard YOUR_FILESTORE_IP:/cache /mnt/cache)

# The image has everything. Left out, these would be Ray's defaults, which install packages.
setup_commands: []
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    ray start --head --port=6379 --num-cpus=0 --dashboard-host=127.0.0.1
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - ray start --address=$RAY_HEAD_IP:6379
