. ./common.sh
for name in absent live; do
  declare_agent $name 'pty "agent" { lifecycle "adopt-only"; command "touch launched; cat"; }'
done
pty run -d --id lab.live.agent --tag keep=true -- cat
before=$(row lab.live.agent)
once
says "  held (1): lab.absent.agent"
says "  adopted (1): live"
[ "$(row lab.live.agent)" = "$before" ]

pty kill lab.live.agent
dead=$(row lab.live.agent)
once
says "  held (2): lab.absent.agent, lab.live.agent"
[ "$(row lab.live.agent)" = "$dead" ]
[ -z "$(find net -name launched)" ]

sed -i 's/adopt-only/service/' net/agents/lab/live/agent.kdl
once
says "  launched (1): lab.live.agent"
row lab.live.agent | jq -e '.status == "running" and .displayName == "lab.live"'
