import type { Command } from 'commander'
import { shortId } from '../recordings/ids.ts'
import { type Finding, verify } from '../recordings/verify.ts'
import { oneLine } from '../report/text/printable.ts'
import { examples, printJson, type Style, styleFor } from '../report/text/terminal.ts'
import { count, counted } from '../report/text/words.ts'
import {
  addCacheFlags,
  type CacheFlags,
  entries,
  print,
  requireCache,
  withCache,
  withProgress,
} from './upkeep.ts'

const MOST_SHOWN = 20
const MEND_SHARED =
  'Hits still work. Restore these from version control, or with `reprise copy` from another cache.'

const KINDS: Record<Finding['kind'], [title: string, remedy: string]> = {
  damaged: ['Damaged entries', 'Restore these from version control, or `reprise rm` them and record again.'],
  'wrong-key': [
    'Entries whose request does not give their key',
    'Each still answers the request that it was recorded for. Undo the edit, or `reprise rm` it and record again.',
  ],
  'newer-format': ['Files of a newer format', 'Upgrade llm-reprise to use these.'],
  'missing-shared': ['Missing shared files', MEND_SHARED],
  'corrupt-shared': ['Corrupt shared files', MEND_SHARED],
  edited: ['Edited answers', 'These are served as they now stand.'],
}

export function define(command: Command): void {
  addCacheFlags(command.option('--fail-on-edits', 'exit with 1 for an edited answer too'))
    .addHelpText(
      'after',
      examples(
        ['reprise verify', 'check every entry; exit with 1 if one has a problem'],
        ['reprise verify --fail-on-edits', 'also require that every answer is as the provider gave it'],
      ),
    )
    .action(check)
}

async function check(flags: CacheFlags & { failOnEdits?: boolean }): Promise<void> {
  const result = await withCache(flags, async (files) => {
    requireCache(files)
    const { location } = files
    return { location, ...(await withProgress('Checking entries', (update) => verify(files, update))) }
  })
  const problems = result.findings.filter(({ kind }) => flags.failOnEdits || kind !== 'edited').length
  if (problems > 0) process.exitCode = 1
  if (flags.json) return printJson({ ok: problems === 0, ...result })

  const style = styleFor(process.stdout)
  for (const kind of Object.keys(KINDS) as Finding['kind'][]) {
    const findings = result.findings.filter((finding) => finding.kind === kind)
    if (findings.length > 0) print(renderKind(kind, findings, style))
  }
  const verdict = problems > 0 ? style.red(counted(problems, 'problem')) : style.green('no problems')
  const foreign =
    result.foreign > 0 ? ` MAS wrote ${count(result.foreign)}, which have no request to check.` : ''
  print(`Checked ${entries(result.entries)} in ${oneLine(result.location)}: ${verdict}.${foreign}\n`)
}

function renderKind(kind: Finding['kind'], findings: Finding[], style: Style): string {
  const [title, remedy] = KINDS[kind]
  const lines = findings.slice(0, MOST_SHOWN).map(({ place, detail, neededBy }) => {
    const note = neededBy
      ? `needed by ${entries(neededBy.entries)}, such as ${shortId(neededBy.example)}`
      : detail
    return oneLine(note ? `${place}: ${note}` : place)
  })
  if (findings.length > MOST_SHOWN)
    lines.push(`and ${count(findings.length - MOST_SHOWN)} more, which --json lists`)
  const heading = (kind === 'edited' ? style.yellow : style.red)(`${title}: ${count(findings.length)}`)
  return `${[heading, ...lines, style.dim(remedy)].join('\n  ')}\n\n`
}
