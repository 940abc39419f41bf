import type { Environment } from '../key/values.ts'
import type { Recordings } from '../recordings/recordings.ts'
import type { Explanation } from './explanation.ts'
import type { RunLog } from './runs.ts'

export interface ExplainOptions {
  open?: Recordings[]
  env?: Environment
  withinMs?: number
  only?: 'refused'
}

export async function explainRun(run: RunLog, _options: ExplainOptions = {}): Promise<Explanation[]> {
  return run.file?.explanations ?? []
}
