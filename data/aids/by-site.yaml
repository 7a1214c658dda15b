extends: by-time.yaml
split: {leave_out: state}
stability: 200
