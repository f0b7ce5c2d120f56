# `ray up cluster/aws.yaml`, once each YOUR_... is filled in. See docs/clusters.md.
cluster_name: quorum
auth_mode: token
max_workers: 8
upscaling_speed: 8.0
idle_timeout_minutes: 2

provider:
  type: aws
  region: us-east-2
  # The weights are on the shared volume, so a stopped node's disk is not worth paying for.
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

docker:
  image: YOUR_ACCOUNT.dkr.ecr.us-east-2.amazonaws.com/quorum:latest
  container_name: quorum
  disable_automatic_runtime_detection: true
  run_options:
    - --volume /mnt/cache:/cache
    - --ulimit nofile=65536:65536
  # The secret holds NAME=value lines. The head's shell reads it, and Ray never sees it.
  head_run_options:
    - >-
      --env-file <(aws secretsmanager get-secret-value --region us-east-2
      --secret-id quorum-keys --query SecretString --output text)

head_node_type: head
available_node_types:
  # Runs the job, the judges and the budget. It offers no CPU, so no model is placed on it.
  head:
    resources: { CPU: 0 }
    node_config:
      <<: &machine
        ImageId: resolve:ssm:/aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
        # Allow all traffic within the group, and port 22 from your own address.
        SecurityGroupIds: [YOUR_SECURITY_GROUP]
        BlockDeviceMappings:
          - DeviceName: /dev/sda1
            Ebs: { VolumeSize: 200, VolumeType: gp3, Throughput: 500 }
      InstanceType: m7i.2xlarge
      IamInstanceProfile: { Name: quorum-head }

  # One GPU of 96 GB, for any shipped model up to 26B. Ray counts GPUs, not their memory, so a
  # type with smaller ones would be handed models that do not fit.
  gpu:
    resources: { CPU: 16, GPU: 1 }
    min_workers: 0
    max_workers: 6
    docker: &with_gpus
      worker_run_options: [--gpus all]
    node_config:
      <<: &worker
        <<: *machine
        IamInstanceProfile: { Name: quorum-worker }
        # A reclaimed worker costs its batches in progress. Remove this line to pay on demand.
        InstanceMarketOptions: { MarketType: spot }
      InstanceType: g7e.4xlarge

  # For llama-3-70b.
  gpu-x4:
    resources: { CPU: 96, GPU: 4 }
    min_workers: 0
    max_workers: 1
    docker: *with_gpus
    node_config:
      <<: *worker
      InstanceType: g7e.24xlarge

  # So that a model for the CPU does not start a GPU.
  cpu:
    resources: { CPU: 8 }
    min_workers: 0
    max_workers: 1
    node_config:
      <<: *worker
      InstanceType: m7i.2xlarge

initialization_commands:
  - >-
    command -v mount.nfs || (sudo apt-get update -q &&
    sudo apt-get -o DPkg::Lock::Timeout=300 install -qy nfs-common)
  - >-
    mountpoint -q /mnt/cache || (sudo mkdir -p /mnt/cache &&
    sudo mount -t nfs4 -o nfsvers=4.1,rsize=1048576,wsize=1048576,hard,noresvport
    YOUR_EFS_ID.efs.us-east-2.amazonaws.com:/ /mnt/cache)
  - >-
    aws ecr get-login-password --region us-east-2 |
    docker login --username AWS --password-stdin YOUR_ACCOUNT.dkr.ecr.us-east-2.amazonaws.com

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
