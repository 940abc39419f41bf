import { statSync, writeFileSync } from 'node:fs'
import type { Command } from 'commander'
import { messageOf, UsageError } from '../errors.ts'
import { compileFile, compileMerged } from '../mas/compile.ts'
import { printYaml } from '../mas/yaml.ts'
import { addSharedFlags, settingsOf } from './flags.ts'

type Flags = { output?: string; header: boolean; validate: boolean; json?: boolean }

const HEADER = '# Compiled by `reprise compile`. Edit the source, not this file.\n'

export function define(command: Command): void {
  command
    .argument('[manifest]', 'without one, the merged document that a run would use')
    .option('-O, --output <file>', 'write it to this file')
    .option('--no-header', 'leave out the leading comment')
    .option('--no-validate', "do not check the manifest's fields")
    .option('--json', 'print JSON in place of YAML')
  addSharedFlags(command, ['override', 'infraRef', 'runtimeRef', 'anchor', 'mas']).action(compile)
}

/** Also through a link. */
function isSameFile(...paths: [string, string]): boolean {
  const [a, b] = paths.map((path) => statSync(path, { throwIfNoEntry: false, bigint: true }))
  return a !== undefined && a.dev === b?.dev && a.ino === b.ino
}

function compile(manifest: string | undefined, flags: Flags & Record<string, unknown>): void {
  if (manifest && (flags.infraRef || flags.runtimeRef)) {
    throw new UsageError('Give either one manifest, or refs to merge, but not both.')
  }
  const input = { ...settingsOf(flags), cwd: process.cwd() }
  const { tree, sources } = manifest ? compileFile(manifest, input, flags) : compileMerged(input)
  const text = flags.json
    ? `${JSON.stringify(tree, null, 2)}\n`
    : (flags.header ? HEADER : '') + printYaml(tree)
  const { output } = flags
  if (!output) return void process.stdout.write(text)
  if (sources.some((source) => isSameFile(source, output))) {
    throw new UsageError(`${output} is a source, which compile never changes. Give --output another file.`)
  }
  try {
    writeFileSync(output, text)
  } catch (error) {
    throw new UsageError(`Cannot write ${output}: ${messageOf(error)}.`)
  }
}
