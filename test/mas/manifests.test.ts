import { mkdirSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { cacheStep, faultStep, manifest, merge, pipeline, project, proxyAt } from './support.ts'

const step = (body: string) =>
  `apiVersion: infra/v1\nkind: InfraMiddleware\nmetadata:\n  name: m\nspec:\n${body}`
const withParams = (...lines: string[]) =>
  step(`  middleware: llm_cache\n  params:\n${lines.map((line) => `    ${line}\n`).join('')}`)
const load = (text: string | Uint8Array, env = {}) =>
  merge(project({ 'm.yaml': text }), { infraRef: ['m.yaml'], env })
const paramsOf = (text: string, env = {}) => load(text, env).interceptors[0]!.params
const fault = (message: string) => manifest('InfraMiddleware', faultStep({ message }))
const messages = (spec: ReturnType<typeof merge>) => spec.interceptors.map(({ params }) => params.message)

describe('reading a manifest', () => {
  test('YAML is read as PyYAML reads it', () => {
    expect(
      paramsOf(withParams('allow_read: Off', 'allow_write: YES', 'replay_delay_max_s: 1.5e+1')),
    ).toMatchObject({
      allow_read: false,
      allow_write: true,
      replay_delay_max_s: 15,
    })
    for (const word of ['y', 'N', '1e3', '2027-01-02', '.']) {
      expect(paramsOf(step(`  middleware: fault_inject\n  params: {message: ${word}}`)).message).toBe(word)
    }
    expect(paramsOf(withParams('<<: {allow_write: no}')).allow_write).toBe(false)
  })

  test('a byte order mark, CRLF and comments change nothing', () => {
    const saved = `\ufeff# mine\n---\n${withParams('allow_write: false # for CI')}\n\n`.replaceAll(
      '\n',
      '\r\n',
    )
    expect(paramsOf(saved).allow_write).toBe(false)
    expect(paramsOf(saved.replaceAll('\n', '')).allow_write).toBe(false)
  })

  test('a step with no id takes it from the file name, and one for other operations is dropped', () => {
    const root = project({
      'chaos-lite.yaml': manifest('InfraInterceptor', { applies_to: 'LLM_CALL' }),
      'otel.yaml': manifest('InfraMiddleware', { middleware: 'batcher', applies_to: ['OTEL_EXPORT'] }),
      'store.yaml': manifest('Datastore', { stores: { graph: { port: 7687 } } }),
    })
    expect(merge(root, { infraRef: ['otel', 'chaos-lite', 'store'] }).interceptors).toEqual([
      { middleware: 'fault_inject', applies_to: ['LLM_CALL'], params: {} },
    ])
  })

  test.each([
    [
      'a misspelt param',
      withParams('allow_wirte: true'),
      'm.yaml:8: spec.params.allow_wirte: unknown field. Did you mean allow_write?',
    ],
    [
      'a quoted boolean',
      withParams('enabled: true', 'allow_write: "false"'),
      'm.yaml:9: spec.params.allow_write: expected true or false, found "false"',
    ],
    [
      'a blank boolean',
      withParams('allow_read:'),
      'm.yaml:8: spec.params.allow_read: expected true or false, found no value',
    ],
    [
      'a negative delay',
      withParams('replay_delay_min_s: -1'),
      'm.yaml:8: spec.params.replay_delay_min_s: expected 0 or more',
    ],
    [
      'a write mode',
      withParams('write_mode: merge'),
      'm.yaml:8: spec.params.write_mode: unknown write mode "merge"',
    ],
    [
      'a param outside params',
      step('  middleware: llm_cache\n  raise_on_miss: true'),
      'm.yaml:7: spec.raise_on_miss: this field belongs under params',
    ],
    [
      'a misspelt field',
      step('  middleware: llm_cache\n  parms: {}'),
      'm.yaml:7: spec.parms: unknown field. Did you mean params?',
    ],
    [
      'params as a list',
      step('  middleware: llm_cache\n  params: []'),
      'm.yaml:7: spec.params: expected a mapping, found a list',
    ],
    ['an unknown step', step('  middleware: throttle'), 'm.yaml:6: spec.middleware: unknown step "throttle"'],
    ['a nameless step', step('  params: {}'), 'm.yaml:5: spec.middleware: not stated'],
    [
      'an unknown kind',
      'apiVersion: infra/v1\nkind: llmproxy\n',
      'm.yaml:2: kind: unknown kind "llmproxy". Did you mean LLMProxy?',
    ],
    ['no kind', 'apiVersion: infra/v1\n', 'm.yaml:1: kind: this field is required'],
    ['an empty file', '', 'm.yaml:1: expected a mapping'],
    ['broken YAML', withParams('a: [1', 'b: 2'), 'm.yaml:9: not valid YAML'],
    ['a repeated field', withParams('enabled: true', 'enabled: false'), 'm.yaml:9: not valid YAML'],
    [
      'two documents',
      `${withParams('enabled: true')}---\na: 1\n`,
      'm.yaml:9: not valid YAML: a file may hold only one',
    ],
    [
      'a no-break space',
      'apiVersion:\xa0infra/v1\nkind: x\n',
      'm.yaml:1: not valid YAML: this line has a no-break space',
    ],
    ['an alias to itself', '&a {kind: *a}', 'm.yaml: not valid YAML'],
    ['UTF-16', Buffer.from('\ufeffkind: x', 'utf16le'), 'm.yaml: it is not UTF-8'],
    [
      'a status that is no error',
      step('  middleware: fault_inject\n  params:\n    errors:\n      - 500\n      - 200'),
      'm.yaml:10: spec.params.errors[1]: expected an HTTP error status',
    ],
    [
      'both spellings',
      step('  layer: llm_cache\n  applies_to: [LLM_CALL]\n  for: llm'),
      'm.yaml:8: spec.for: applies_to and for are two names',
    ],
    [
      'a cache for each destination',
      step('  layer: llm_cache\n  per: destination'),
      'm.yaml:7: spec.per: "per: destination" is not supported',
    ],
    ['a RuntimeEngine', manifest('RuntimeEngine', {}), 'm.yaml:1: kind: a RuntimeEngine is not an infra ref'],
    ['an address with no scheme', proxyAt('gateway.test/v1'), 'spec.proxy.api_base: expected an address'],
  ])('%s is an error that names the place', (_, text, message) => {
    expect(() => load(text)).toThrow(message)
  })
})

describe('env: values', () => {
  test("they take the param's type", () => {
    const text = withParams(
      'allow_write: env:RECORD',
      'raise_on_miss: env:CI | true',
      'replay_delay_max_s: env:D|0.5',
    )
    expect(paramsOf(text, { RECORD: 'false', CI: '' })).toMatchObject({
      allow_write: false,
      raise_on_miss: true,
      replay_delay_max_s: 0.5,
    })
  })

  test('a value of another type is refused, with its variable', () => {
    const text = withParams('allow_write: env:RECORD')
    expect(() => load(text, { RECORD: 'maybe' })).toThrow(
      'allow_write (from $RECORD): expected true or false',
    )
    expect(() => load(text)).toThrow('allow_write ($RECORD is not set)')
  })

  test('they split at the first bar and are expanded once', () => {
    expect(paramsOf(fault('env:NONE|a|b')).message).toBe('a|b')
    expect(paramsOf(fault('env:A'), { A: 'env:B', B: 'no' }).message).toBe('env:B')
  })

  test('.env files fill in what the environment leaves unset', () => {
    const root = project({
      '.env': 'A=root\nB=root\nC=root\nD=root',
      'agent/.env': 'A=agent\nB=agent\nC=agent',
      'work/.env': '\ufeffB=work\r\nA=work\r\n',
      'm.yaml': pipeline(...['A', 'B', 'C', 'D'].map((name) => faultStep({ message: `env:${name}` }))),
    })
    const spec = merge(root, {
      cwd: join(root, 'work'),
      anchor: '../agent',
      infraRef: ['m'],
      env: { A: 'set' },
    })
    expect(messages(spec)).toEqual(['set', 'work', 'agent', 'root'])
  })

  test("a key in place of a variable's name is refused and not shown", () => {
    const attempt = (api_key_env: string) => () =>
      load(proxyAt('http://127.0.0.1:9', { api_key_env }), { MY_API_KEY: 'sk_hush' })
    expect(attempt('env:MY_API_KEY')).toThrow("this field takes a variable's name. Write MY_API_KEY.")
    expect(attempt('sk-hush')).toThrow(/^(?!.*hush).*not a key/)
  })
})

describe('bundles', () => {
  test("children merge in order, then the bundle's own steps; paths follow the file that states them", () => {
    const root = project({
      'top.yaml': manifest('InfraBundle', {
        entries: [
          { id: 'a', ref: 'sub/inner.yaml', pipeline: [faultStep({ message: 'own' })] },
          { ref: 'last' },
        ],
        includes: ['ignored.yaml'],
      }),
      'sub/inner.yaml': manifest('InfraBundle', {
        includes: ['near.yaml'],
        interceptors: [
          { ref: 'two.yaml', params: { message: 'ignored' } },
          { id: 'llm-cache', params: { path: 'c.json' } },
        ],
      }),
      'sub/near.yaml': fault('near'),
      'sub/two.yaml': pipeline(faultStep({ message: 'first' }), faultStep({ message: 'second' })),
      'last.yaml': fault('last'),
    })
    const spec = merge(root, { infraRef: ['top.yaml'] })
    expect(messages(spec)).toEqual(['near', 'first', undefined, 'last', 'own'])
    expect(spec.interceptors[2]!.params.cache_path).toBe(join(root, 'sub/c.json'))
  })

  test('a cycle names its files, and every failed ref is in the one error', () => {
    const bundle = (ref: string) =>
      `apiVersion: infra/v1\nkind: InfraBundle\nspec:\n  includes:\n    - ${ref}\n`
    const root = project({ 'a.yaml': bundle('b.yaml'), 'b.yaml': bundle('./a.yaml') })
    const attempt = () =>
      merge(root, { infraRef: ['a.yaml', 'gone', 'standard:llm-cahce'], runtimeRef: ['a.yml'] })
    expect(attempt).toThrow(
      /b\.yaml:5: spec\.includes\[0\]: these refs form a cycle: \S+a\.yaml -> \S+b\.yaml -> \S+a\.yaml/,
    )
    expect(attempt).toThrow(join(root, 'config/infra/gone.yaml'))
    expect(attempt).toThrow('Did you mean standard:llm-cache?')
    expect(attempt).toThrow('--runtime-ref: cannot find "a.yml"')
  })

  test('the last address brings its key and timeout, and models add up', () => {
    const root = project({
      'a.yaml': manifest('LLMProxy', {
        proxy: { api_base: 'http://127.0.0.1:1', api_key_env: 'A_KEY', timeout: 5 },
        models: { allowed: ['a'], mappings: { fast: 'a', slow: 'a' }, defaults: { llm: 'a', embed: 'e' } },
      }),
      'b.yaml': manifest('LLMLocal', {
        server: { api_base: 'http://127.0.0.1:2' },
        models: { available: ['a', 'b'], mappings: { fast: 'b' } },
        defaults: { llm: 'b' },
      }),
      'c.yaml': proxyAt('', { api_key_env: 'C_KEY' }),
    })
    const { proxy, models } = merge(root, { infraRef: ['a', 'b', 'c'] })
    expect(proxy).toEqual({ api_base: 'http://127.0.0.1:2' })
    expect(models).toEqual({
      allowed: ['a', 'b'],
      mappings: { fast: 'b', slow: 'a' },
      defaults: { llm: 'b', embed: 'e' },
    })
  })

  test('the later spellings are read, and several leaves are refused', () => {
    const root = project({
      'config.yaml': 'middleware: extra',
      'extra.yaml': manifest('InfraMiddleware', { layer: 'fault_inject', for: ['llm', 'tool'], per: 'all' }),
      'east.yaml': manifest(
        'LLMProxy',
        {
          proxy: { api_base: 'http://127.0.0.1:1' },
          pipeline: [
            { layer: 'llm_cache', for: 'llm' },
            { layer: 'llm_cache', for: 'tool' },
          ],
          runtime_engine: { cache: { write: false } },
        },
        'east',
      ),
      'west.yaml': proxyAt('http://127.0.0.1:2', {}, 'west'),
    })
    const spec = merge(root, { infraRef: ['east'] })
    expect(spec.interceptors.map((each) => each.middleware)).toEqual(['llm_cache', 'fault_inject'])
    expect(spec.runtime_engine?.cache).toEqual({ write: false })
    expect(() => merge(root, { infraRef: ['east', 'west'] })).toThrow(/several leaves.*east and west/)
  })

  test.each([
    ['openai', 'https://api.openai.com/v1', []],
    ['production', 'https://api.openai.com/v1', []],
    ['llm-proxy', 'http://127.0.0.1:4000', []],
    ['llm-proxy-cached', 'https://api.openai.com/v1', ['llm_cache']],
    ['ollama', 'http://localhost:11434/v1', []],
    ['development', 'http://localhost:11434/v1', []],
    ['llm-cache', undefined, ['llm_cache']],
    ['chaos-lite', undefined, ['fault_inject']],
    ['local-tools', undefined, []],
  ])('standard:%s', (name, address, steps) => {
    const spec = merge(project(), {
      infraRef: [`standard:${name}`],
      env: { LLM_PROXY_API_BASE: 'http://127.0.0.1:4000' },
    })
    expect([spec.proxy?.api_base, spec.interceptors.map((each) => each.middleware)]).toEqual([address, steps])
  })
})

describe('config files and refs', () => {
  const faults = Object.fromEntries(
    ['a', 'b', 'c', 'd', 'e'].map((name) => [`infra/${name}.yaml`, fault(name)]),
  )

  test('the order is workspace, options, interceptors, and a repeated ref keeps its first place', () => {
    const root = project({
      ...faults,
      'config.yaml': 'infra_refs: [a, b]\ninfra_interceptors: [d, up]\nmas_ctl: {flavour: local}',
      'up.yaml': proxyAt('http://127.0.0.1:1'),
      'home/.config/mas/config.yaml': 'default_infra: e',
    })
    const spec = merge(root, { infraRef: ['c', 'a'] })
    expect([messages(spec), spec.proxy]).toEqual([['a', 'b', 'c', 'd'], {}])
    expect(messages(merge(root, { env: { MAS_INFRA_REFS: ' c,b  a' } }))).toEqual(['c', 'b', 'a', 'd'])
    expect(messages(merge(root, { infraRef: ['c'], override: ['workspace:infra_refs=[]'] }))).toEqual([
      'e',
      'c',
      'd',
    ])
  })

  test('a default never beats an explicit ref', () => {
    const root = project({
      'mine.yaml': proxyAt('http://127.0.0.1:1'),
      'home/.config/mas/config.yaml': 'default_infra: standard:production',
    })
    const env = { MAS_INFRA_REFS: 'mine.yaml' }
    expect(merge(root, { env: { ...env, XDG_CONFIG_HOME: join(root, 'none') } }).proxy?.api_base).toBe(
      'http://127.0.0.1:1',
    )
    expect(merge(root, { env: { ...env, MAS_WORKSPACE_ROOT: root } }).proxy?.api_base).toBe(
      'http://127.0.0.1:1',
    )
  })

  test('a ref means the same from any subfolder, which is never searched', () => {
    const root = project({
      'm.yaml': fault('root'),
      'deep/er/m.yaml': fault('here'),
      'deep/er/only.yaml': fault('x'),
    })
    const cwd = join(root, 'deep/er')
    expect(messages(merge(root, { cwd, infraRef: ['m.yaml'] }))).toEqual(['root'])
    expect(messages(merge(root, { cwd, infraRef: ['m.yaml'], anchor: '.' }))).toEqual(['here'])
    expect(() => merge(root, { cwd, infraRef: ['only.yaml'] })).toThrow('Add --anchor . to use it')
    expect(() => merge(root, { anchor: 'm.yaml' })).toThrow('is not a directory')
  })

  test('the search for a config file stops at the git root', () => {
    const root = project({ 'config.yaml': 'infra_refs: standard:chaos-lite', 'plain/x': '' })
    mkdirSync(join(root, 'repo/.git'), { recursive: true })
    expect(merge(root, { cwd: join(root, 'plain') }).interceptors).toHaveLength(1)
    expect(merge(root, { cwd: join(root, 'repo') }).interceptors).toHaveLength(0)
  })

  test("libraries, the home folder and the user's folder are searched", () => {
    const root = project({
      'config.yaml': 'manifest_libraries: {team: lib, standard: lib}',
      'lib/one.yaml': fault('library'),
      'lib/chaos-lite.yaml': fault('shadow'),
      'home/two.yaml': fault('home'),
      'home/.config/mas/infra/three.yaml': fault('user'),
    })
    const infraRef = ['team:one', 'standard:chaos-lite', '~/two.yaml', 'three', 'standard:openai']
    expect(messages(merge(root, { infraRef }))).toEqual(['library', 'shadow', 'home', 'user'])
  })

  test('an unparsable config file is an error', () => {
    expect(() => merge(project({ 'config.yaml': 'a: 1\ninfra_refs: [x\n' }))).toThrow(
      /config\.yaml:\d: not valid YAML/,
    )
    expect(() => merge(project({ 'config.yaml': 'a: 1\ninfra_refs: {x: 1}\n' }))).toThrow(
      'config.yaml:2: infra_refs: expected text',
    )
  })

  test.each([
    [{}, 'home/.cache/mas/llm_cache.json'],
    [{ cache_path: '' }, 'home/.cache/mas/llm_cache.json'],
    [{ cache_path: null, path: 'alias.json' }, 'infra/alias.json'],
    [{ cache_path: '~/c.json', path: 'alias.json' }, 'home/c.json'],
  ])('the params %j give the file %s', (params, path) => {
    const root = project({ 'infra/m.yaml': pipeline({ ...cacheStep(), params }) })
    expect(merge(root, { infraRef: ['infra/m.yaml'] }).interceptors[0]!.params.cache_path).toBe(
      join(root, path),
    )
  })

  test("the user's cache_dir is relative to the user's file", () => {
    const root = project({ 'home/.config/mas/config.yaml': 'paths: {cache_dir: kept}' })
    const [first] = merge(root, { infraRef: ['standard:llm-cache'] }).interceptors
    expect(first!.params.cache_path).toBe(join(root, 'home/.config/mas/kept/llm_cache.json'))
  })

  test('runtime refs merge key by key, and refuse unknown keys and other kinds', () => {
    const root = project({
      'config.yaml': 'runtime_refs: a',
      'runtime/a.yaml': manifest('RuntimeEngine', { cache: { read: false, write: false } }),
      'b.yaml': manifest('RuntimeEngine', { cache: { write: true } }),
      'c.yaml': manifest('RuntimeEngine', { colour: 1 }),
    })
    const { runtime_engine } = merge(root, { runtimeRef: ['b', 'standard:runtime-default'] })
    expect(runtime_engine?.cache).toEqual({ read: false, write: true })
    expect(() => merge(root, { runtimeRef: ['c'] })).toThrow('spec.colour: unknown field')
    expect(() => merge(root, { runtimeRef: ['standard:openai'] })).toThrow('must be a RuntimeEngine')
  })
})
