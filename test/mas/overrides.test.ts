import { readFileSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, test } from 'vitest'
import { parse } from 'yaml'
import { reprise } from '../support/index.ts'
import { cacheStep, faultStep, merge, pipeline, project } from './support.ts'

const STEPS = pipeline(cacheStep({ allow_write: false }), faultStep({ status_codes: [500, 502] }))
const overridden = (...override: string[]) =>
  merge(project({ 's.yaml': STEPS }), { infraRef: ['s.yaml'], override })
const paramsAt = (index: number, ...override: string[]) => overridden(...override).interceptors[index]!.params

describe('overrides of the merged document', () => {
  test.each([
    'infra:spec.interceptors[0].params.allow_write=true',
    'infra:spec.interceptors[middleware=llm_cache].params.allow_write=yes',
    'infra:spec.interceptors[middleware="llm-cache"].params["allow_write"]=on',
    'infra:spec.pipeline[layer=llm_cache].params.allow_write=true',
    '.infra.spec.pipeline[0].params.allow_write=true',
    'infra.spec.pipeline[0].params={allow_write: true}',
  ])('%s', (override) => {
    expect(paramsAt(0, override).allow_write).toBe(true)
  })

  test('values split at the first = outside brackets, and later ones win', () => {
    const message = 'infra:spec.interceptors[1].params.message'
    expect(paramsAt(1, `${message}=x`, `${message}=a=b:c`).message).toBe('a=b:c')
    expect(paramsAt(1, `${message}=`).message).toBe('')
    const { models } = overridden(`infra:spec.models.mappings['a.b=]:c']=big`)
    expect(models?.mappings).toEqual({ 'a.b=]:c': 'big' })
  })

  test.each([
    ['{"add": [429, 500]}', [500, 502, 429]],
    ['{"remove": [500]}', [502]],
    ['{"replace": [418]}', [418]],
    ['{"clear": true}', []],
  ])('$op %s', (operation, codes) => {
    expect(
      paramsAt(1, `infra:spec.interceptors[1].params.status_codes={"$op": ${operation}}`).status_codes,
    ).toEqual(codes)
  })

  test('declared fields are created, and steps can be added and dropped', () => {
    expect(overridden('infra:spec.runtime_engine.cache.write=true').runtime_engine?.cache).toEqual({
      write: true,
    })
    expect(overridden('infra:spec.interceptors[*].for=tool').interceptors).toEqual([])
    expect(paramsAt(2, 'infra:spec.interceptors={"$op": {"add": ["standard:chaos-lite"]}}').rate).toBe(0.05)
    const root = project()
    const added = merge(root, {
      override: ['infra:spec.interceptors[middleware=llm_cache]={params: {path: c.json}}'],
    })
    expect(added.interceptors).toMatchObject([
      { middleware: 'llm_cache', params: { cache_path: join(root, 'c.json') } },
    ])
  })

  test.each([
    ['infra:spec.interceptors[0].params.allow_write="false"', 'expected true or false, found "false"'],
    ['infra:spec.interceptors[0].params.allow_write=1', 'expected true or false, found 1'],
    ['infra:spec.interceptors[0].params.alow_write=true', 'Did you mean allow_write?'],
    ['infra:spec.interceptors[*].params.rate=1', 'interceptors[0].params.rate: unknown field'],
    ['infra:spec.colour=red', 'spec.colour: unknown field'],
    ['infra:spec.__proto__.x=1', 'unknown field'],
    ['infra:spec.interceptors[2].params.rate=1', 'no item 2: the list has 2'],
    ['infra:spec.interceptors[middleware=x].params.rate=1', 'no item has middleware=x'],
    ['infra:spec.proxy[0]=1', 'not a list'],
    ['infra:spec.proxy={"$op": {"add": [1]}}', 'only on a list'],
    ['infra:spec.models.allowed={"$op": {"push": [1]}}', 'unknown $op "push"'],
    ['infra:spec.interceptors[-1].id=x', 'is not a selector'],
    ['infra:spec.interceptors[0][1]=x', 'cannot read the path'],
    ['infra:spec.proxy.timeout', 'no value'],
    ['infra:spec.proxy.timeout=[1', 'not valid YAML'],
    ['agent:spec.model=x', 'loads no "agent" document'],
    ['timeout=1', 'no root'],
  ])('%s is refused', (override, message) => {
    expect(() => overridden(override)).toThrow(message)
    expect(() => overridden(override)).toThrow(`--override ${JSON.stringify(override)}`)
  })
})

describe('reprise compile', () => {
  const SOURCE =
    'apiVersion: infra/v1\nkind: InfraMiddleware\nmetadata: {name: "no"}\n' +
    'spec:\n  layer: llm_cache\n  params:\n    cache_path: env:FILE|c.json\n    allow_write: false\n'
  const set = (assignment: string) => ['--override', `infra:spec.params.${assignment}`]

  test('prints the whole manifest and leaves the source alone', async () => {
    const cwd = project({ 'm.yaml': SOURCE })
    const { status, stdout } = await reprise(
      ['compile', 'm.yaml', ...set('allow_write=true'), ...set('replay_delay_max_s=0.0000001')],
      { cwd },
    )
    expect(status).toBe(0)
    expect(stdout).toMatch(/^# Compiled.*replay_delay_max_s: 1\.0e-7/s)
    expect(parse(stdout, { version: '1.1' })).toMatchObject({
      metadata: { name: 'no' },
      spec: { layer: 'llm_cache', params: { cache_path: 'env:FILE|c.json', allow_write: true } },
    })
    expect(readFileSync(join(cwd, 'm.yaml'), 'utf8')).toBe(SOURCE)
  })

  test('writes to a file, but never over a source', async () => {
    const cwd = project({ 'm.yaml': SOURCE })
    symlinkSync('m.yaml', join(cwd, 'link.yaml'))
    await reprise(['compile', 'm.yaml', '--no-header', '-O', 'out.yaml'], { cwd })
    expect(readFileSync(join(cwd, 'out.yaml'), 'utf8')).toMatch(/^apiVersion/)
    for (const source of [['m.yaml'], ['--infra-ref', 'm']]) {
      expect((await reprise(['compile', ...source, '-O', 'link.yaml'], { cwd })).status).toBe(2)
    }
    expect(readFileSync(join(cwd, 'm.yaml'), 'utf8')).toBe(SOURCE)
  })

  test('validates unless told not to', async () => {
    const cwd = project({ 'm.yaml': SOURCE })
    const args = ['compile', 'm.yaml', ...set('allow_write=1')]
    expect(await reprise(args, { cwd })).toMatchObject({ status: 2, stdout: '' })
    expect((await reprise([...args, '--no-validate'], { cwd })).stdout).toContain('allow_write: 1')
  })

  test('with no file, prints the merged document, which is itself a manifest', async () => {
    const cwd = project({ 'm.yaml': SOURCE, 'config.yaml': 'infra_refs: [m, standard:ollama]' })
    await reprise(['compile', '-O', 'merged.yaml'], { cwd })
    const merged = parse(readFileSync(join(cwd, 'merged.yaml'), 'utf8'))
    expect(merged.spec.interceptors[0].params.cache_path).toBe(join(cwd, 'c.json'))
    const again = await reprise(['compile', '--json'], { cwd, env: { MAS_INFRA_REFS: 'merged.yaml' } })
    expect(JSON.parse(again.stdout)).toEqual(merged)
  })
})
