"""Trimtab cuts a Kubernetes bill safely. The Python interface is in `trimtab.api`."""
