sed -i.old 's/BRIEF.md/NOTES.md/' agents/lab/lead/agent.kdl
