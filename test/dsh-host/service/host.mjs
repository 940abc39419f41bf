// Here, so that the imports resolve to this folder's pinned packages.
export { Context } from '@deepseek-ai/cordis'
export { default as invariants } from '@deepseek-ai/dsh-invariants'
export * as llm from '@deepseek-ai/dsh-llm'
export * as llmInvariant from '@deepseek-ai/dsh-llm/invariant'
