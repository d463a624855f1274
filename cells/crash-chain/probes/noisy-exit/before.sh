job=$(<jobs/job.sh)
echo "${job/exit 0/exit 1}" >jobs/job.sh
