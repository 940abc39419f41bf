import type { Command } from 'commander'
import { startInspector, USUAL_PORT } from '../inspector/server.ts'
import { oneLine } from '../report/text/printable.ts'
import { examples, printJson } from '../report/text/terminal.ts'
import { parsePort } from '../setup/quantities.ts'
import { addCacheFlags, type CacheFlags, withCache } from './upkeep.ts'

export function define(command: Command): void {
  command.option('--port <port>', `by default ${USUAL_PORT}, or any free one if that is in use`)
  addCacheFlags(command)
    .addHelpText(
      'after',
      examples(
        ['reprise ui', 'your runs, and the entries in .reprise'],
        ['reprise ui --cache redis://127.0.0.1:6379', 'with the entries of a shared cache'],
      ),
    )
    .action(ui)
}

async function ui(flags: CacheFlags & { port?: string }): Promise<void> {
  const port = flags.port === undefined ? undefined : parsePort(flags.port, '--port')
  await withCache(flags, async (files) => {
    const inspector = await startInspector(files, port)
    const stopped = new Promise((resolve) => process.once('SIGINT', resolve).once('SIGTERM', resolve))
    const { url, link, needsLink } = inspector
    const { location } = files
    const lines = [
      `reprise: the inspector is at ${needsLink ? link : url} (${oneLine(location)}). Ctrl-C stops it.\n`,
      needsLink ? '' : `  A browser under another account needs the token: ${link}\n`,
    ]
    if (flags.json) printJson({ url, link, location })
    else process.stderr.write(lines.join(''))
    await stopped
    inspector.close()
  })
  // A search of a large cache may still be going on.
  process.exit()
}
