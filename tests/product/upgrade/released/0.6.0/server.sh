#!/bin/sh
# An MCP server with one tool, which says hello to $WHO.
echo serving >&2
while read -r line; do
  id=${line#*'"id":'}
  case $line in
    *'"method":"initialize"'*) reply='"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}' ;;
    *'"method":"tools/list"'*) reply='"result":{"tools":[{"name":"'${TOOL:-greet}'","inputSchema":{"type":"object"},"annotations":{"readOnlyHint":true}}]}' ;;
    *'"method":"tools/call"'*) reply='"result":{"content":[{"type":"text","text":"hello '$WHO'"}]}' ;;
    *'"id":'*) reply='"error":{"code":-32601,"message":"no such method"}' ;;
    *) continue ;;
  esac
  printf '{"jsonrpc":"2.0","id":%s,%s}\n' "${id%%[,\}]*}" "$reply"
done
