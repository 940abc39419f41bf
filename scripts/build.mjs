import { chmodSync, readFileSync, rmSync } from 'node:fs'
import { fileURLToPath } from 'node:url'
import { build } from 'rolldown'

process.chdir(fileURLToPath(new URL('..', import.meta.url)))
const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'))

const shared = {
  platform: 'node',
  external: (id) => Object.keys(dependencies).some((name) => id === name || id.startsWith(`${name}/`)),
}

rmSync('dist', { recursive: true, force: true })
// CommonJS starts faster than an ES module does.
await bundle({ cli: 'src/cli/main.ts' }, 'cjs', 'cli')
chmodSync('dist/cli.cjs', 0o755)

function bundle(input, format, chunks) {
  const extension = format === 'cjs' ? 'cjs' : 'js'
  const names = {
    entryFileNames: `[name].${extension}`,
    chunkFileNames: `${chunks}/[name]-[hash].${extension}`,
  }
  return build({ ...shared, input, output: { dir: 'dist', format, dynamicImportInCjs: false, ...names } })
}
