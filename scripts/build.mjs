import { chmodSync, existsSync, readFileSync, rmSync } from 'node:fs'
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
const present = (entries) =>
  Object.fromEntries(Object.entries(entries).filter(([, path]) => existsSync(path)))
const library = present({ index: 'src/index.ts', register: 'src/register.ts', testing: 'src/testing.ts' })
const modules = { ...library, ...present({ dsh: 'src/dsh/index.ts' }) }
if (Object.keys(modules).length > 0) await bundle(modules, 'esm', 'esm')
if (Object.keys(library).length > 0) await bundle(library, 'cjs', 'cjs')
if (existsSync('src/inspector/page/vite.config.ts')) {
  await (await import('vite')).build({ configFile: 'src/inspector/page/vite.config.ts', logLevel: 'warn' })
}
chmodSync('dist/cli.cjs', 0o755)

function bundle(input, format, chunks) {
  const extension = format === 'cjs' ? 'cjs' : 'js'
  const names = {
    entryFileNames: `[name].${extension}`,
    chunkFileNames: `${chunks}/[name]-[hash].${extension}`,
  }
  return build({ ...shared, input, output: { dir: 'dist', format, dynamicImportInCjs: false, ...names } })
}
