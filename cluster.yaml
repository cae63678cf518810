# raytraits on AWS: a CPU head, and GPU spot workers that scale from zero and back.
# First create the firewall, role and machine templates once, with cluster/aws-setup.yaml; then,
# from this folder:  ray up cluster.yaml        docs/clusters.md has the commands.
# It has been launched against a simulated AWS only, never a real one.
cluster_name: raytraits   # the head's role may manage machines of this name only
auth_mode: token
max_workers: 4
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false   # `ray down` deletes the machines and their disks

auth:
  ssh_user: ubuntu

# Version 1 keeps the image that the stack first found. With a newer one, `ray up` would replace
# the head, and delete its disk.
head_node_type: head
available_node_types:
  head:
    max_workers: 0
    resources: {CPU: 6}   # of 8; the driver and MLflow need the rest
    node_config:
      InstanceType: m6i.2xlarge
      LaunchTemplate: {LaunchTemplateName: raytraits-head, Version: "1"}
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 4, GPU: 1}
    node_config:
      InstanceType: g4dn.xlarge
      InstanceMarketOptions: {MarketType: spot}
      LaunchTemplate: {LaunchTemplateName: raytraits-worker, Version: "1"}

# The package's files and no others, so that photos and results in this folder stay here.
file_mounts:
  ~/raytraits/source/raytraits: raytraits
  ~/raytraits/source/search_spaces: search_spaces
  ~/raytraits/source/pyproject.toml: pyproject.toml
  ~/raytraits/source/constraints.txt: constraints.txt
  ~/raytraits/source/README.md: README.md
  ~/raytraits/source/install.sh: cluster/install.sh
rsync_exclude: ["__pycache__"]

setup_commands:
  - bash ~/raytraits/source/install.sh
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; RAY_worker_niceness=0 ray start --head --port=6379 --disable-usage-stats
    --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - >-
    ulimit -n 65536; RAY_worker_niceness=0 ray start --address=$RAY_HEAD_IP:6379
    --disable-usage-stats
