import type { Section } from './constants.ts';
import { constantCase, Identifiers, oneLine, pascalCase } from './identifiers.ts';
import { NOTICE } from './notice.ts';

/** Compile-time constants, so that they may stand in annotations such as `@KafkaListener`. */
export function javaSource(sections: readonly Section[], className: string, packageName: string | undefined): string {
  // The compiler expands \u before anything else, even in a comment, and its default encoding varies.
  const doc = (text: string) =>
    `/** ${oneLine(text).replace(/[^ -~]|[\\*&<>@]/gu, (mark) => `&#${mark.codePointAt(0)};`)} */`;
  const literal = (text: string) =>
    JSON.stringify(text).replace(/[^ -~]/g, (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`);
  const classes = new Identifiers([className]);
  const blocks = sections.map(({ words, comment, constants }) => {
    const [name, fields] = [classes.claim(pascalCase(`${words}s`)), new Identifiers()];
    const lines = constants.flatMap((constant) => [
      ...(constant.comment ? [doc(constant.comment)] : []),
      `public static final String ${fields.claim(constantCase(constant.words))} = ${literal(constant.value)};`,
    ]);
    return [
      doc(comment),
      `public static final class ${name} {`,
      ...indented([...lines, `private ${name}() {}`]),
      '}',
      '',
    ];
  });
  return file([
    `// ${NOTICE}`,
    ...(packageName ? [`package ${packageName};`] : []),
    '',
    `public final class ${className} {`,
    ...indented([...blocks.flat(), `private ${className}() {}`]),
    '}',
  ]);
}

export function goSource(sections: readonly Section[], packageName: string): string {
  const identifiers = new Identifiers();
  const blocks = sections.flatMap(({ words, comment, constants }) => [
    ...['', `// ${comment}`],
    ...constants.flatMap((constant) => {
      const name = identifiers.claim(pascalCase(`${words} ${constant.words}`));
      const about = constant.comment ? [`// ${name}: ${oneLine(constant.comment)}`] : [];
      return ['', ...about, `const ${name} = ${JSON.stringify(constant.value)}`];
    }),
  ]);
  return file([`// ${NOTICE}`, '', `package ${packageName}`, ...blocks]);
}

export function pythonSource(sections: readonly Section[]): string {
  const classes = new Identifiers();
  const blocks = sections.flatMap(({ words, comment, constants }) => {
    const fields = new Identifiers();
    const lines = constants.flatMap((constant) => [
      ...(constant.comment ? [`#: ${oneLine(constant.comment)}`] : []),
      `${fields.claim(constantCase(constant.words))}: Final = ${JSON.stringify(constant.value)}`,
    ]);
    return [
      '',
      '',
      `class ${classes.claim(pascalCase(`${words}s`))}:`,
      ...indented([`"""${comment}"""`, '', ...lines]),
    ];
  });
  return file([`# ${NOTICE}`, 'from typing import Final', ...blocks]);
}

function indented(lines: readonly string[]): string[] {
  return lines.map((line) => line && `    ${line}`);
}

function file(lines: readonly string[]): string {
  return `${lines.join('\n').trimEnd()}\n`;
}
