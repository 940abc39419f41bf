import { execFile } from 'node:child_process'
import { chmodSync, cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs'
import { resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { promisify } from 'node:util'
import { build } from 'rolldown'
import { build as buildPage } from 'vite'

process.chdir(fileURLToPath(new URL('..', import.meta.url)))
const { dependencies } = JSON.parse(readFileSync('package.json', 'utf8'))

const shared = {
  platform: 'node',
  external: (id) => Object.keys(dependencies).some((name) => id === name || id.startsWith(`${name}/`)),
  // `reprise run --clock` replaces the global.
  transform: { inject: { Date: [resolve('src/preload/real-date.ts'), 'RealDate'] } },
}
const library = { index: 'src/index.ts', register: 'src/register.ts', testing: 'src/testing.ts' }

rmSync('dist', { recursive: true, force: true })
await Promise.all([
  declareTypes(),
  // CommonJS starts faster than an ES module does.
  bundle({ cli: 'src/cli/main.ts' }, 'cjs', 'cli'),
  // By itself, so that it shares no chunk with code that most processes never need.
  bundle({ preload: 'src/preload.ts' }, 'cjs', 'preload'),
  bundle({ ...library, dsh: 'src/dsh/index.ts' }, 'esm', 'esm'),
  bundle(library, 'cjs', 'cjs'),
  buildPage({ configFile: 'src/inspector/page/vite.config.ts', logLevel: 'warn' }),
])
chmodSync('dist/cli.cjs', 0o755)

function bundle(input, format, chunks) {
  const extension = format === 'cjs' ? 'cjs' : 'js'
  const names = {
    entryFileNames: `[name].${extension}`,
    chunkFileNames: `${chunks}/[name]-[hash].${extension}`,
  }
  return build({ ...shared, input, output: { dir: 'dist', format, dynamicImportInCjs: false, ...names } })
}

async function declareTypes() {
  const compile = ['node_modules/typescript/bin/tsc', '--emitDeclarationOnly', '--noCheck']
  await promisify(execFile)(process.execPath, compile)
  // TypeScript takes a declaration's module format from the nearest package.json.
  cpSync('dist/types', 'dist/types-cjs', { recursive: true })
  writeFileSync('dist/types-cjs/package.json', '{ "type": "commonjs" }\n')
}
