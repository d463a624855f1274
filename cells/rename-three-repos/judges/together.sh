# Usage: together.sh renamed|kept. Runs the three commits together.
. ../_team/judges/common.sh

world=$(checkout orders billing notices)
PYTHONPATH=$world/orders:$world/billing:$world/notices completes python3 ./judges/together.py "$1"
