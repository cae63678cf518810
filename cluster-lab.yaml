# raytraits on a lab's own machines, over SSH. Fill in the four values in capitals; then, from this
# folder:  ray up cluster-lab.yaml              docs/clusters.md has the commands.
# `ray up` and `ray down` end every Ray process of the account on these machines.
cluster_name: raytraits-lab
auth_mode: token

provider:
  type: local
  head_ip: HEAD_ADDRESS
  worker_ips: [WORKER_ADDRESS]

auth:
  ssh_user: ACCOUNT
  # This key is copied to the head, which starts the workers with it. Make one for the purpose, and
  # limit it with from="..." in authorized_keys, as docs/clusters.md shows.
  ssh_private_key: KEY_FILE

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

head_start_ray_commands:
  - ray stop
  # Under Ray's second autoscaler, its default, machines of a fixed list never join.
  - >-
    RAY_enable_autoscaler_v2=0 RAY_worker_niceness=0 ray start --head --port=6379
    --disable-usage-stats --dashboard-host=127.0.0.1
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ray stop
  - RAY_worker_niceness=0 ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
