import type { Catalog, ClientEntry, PrincipalSetting, ServiceEntry } from './model.ts';

export function servicePrincipal(catalog: Catalog, service: ServiceEntry, env: string): string {
  return settingIn(service.principal, env) ?? `User:${catalog.system.name}-${service.name}`;
}

export function clientPrincipal(client: ClientEntry, env: string): string {
  return settingIn(client.principal, env) ?? `User:${client.name}`;
}

export function operatorPrincipal(catalog: Catalog, env: string): string {
  return settingIn(catalog.access.operator, env) ?? `User:${catalog.system.name}-operator`;
}

function settingIn(setting: PrincipalSetting, env: string): string | undefined {
  return typeof setting === 'object' ? setting.get(env) : setting;
}
