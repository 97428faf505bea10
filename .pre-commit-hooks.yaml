- id: trimtab-calc
  name: Check Kubernetes requests and limits
  description: Fails on resources that the API server would refuse, a wrong unit, or an exceeded quota.
  entry: trimtab calc --skip-other-files
  args: [--fail-on, error]
  language: python
  files: \.(ya?ml|json)$
  exclude: (^|/)templates/
  require_serial: true
