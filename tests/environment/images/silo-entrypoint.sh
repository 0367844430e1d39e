#!/bin/sh
case $1 in minio | silo) shift ;; esac
exec silo "$@"
