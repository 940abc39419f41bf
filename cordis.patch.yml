# The layer that `dsh plugin add llm-reprise` activates. docs/dsh.md shows how to change the config.
- insert:
    - id: rerun-llm-cache
      name: llm-reprise/dsh
      config:
        root: !!js process.env.REPRISE_CACHE || dshHomePath('reprise')
