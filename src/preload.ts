// `reprise run` has every Node process load this first.
import { joinRun } from './preload/join.ts'
import { outerRunOf } from './setup/outer-run.ts'

const outer = outerRunOf(process.env)
if (outer) joinRun(outer)
