import type { HostReading } from "../../ports/metrics.ts"
import type { Reading } from "./readings.ts"

// biome-ignore format: one line a metric
export const hostReadings = (host: HostReading): Reading[] => [
  ["host_uptime_seconds", "Time since the host booted.", host.uptime],
  ["host_cpu_cores", "The host's cores.", host.cpuCores],
  ["host_cpu_seconds_total", "Processor time, over all cores.", [[{ mode: "user" }, host.cpuUser / 1000], [{ mode: "system" }, host.cpuSys / 1000]]],
  ["host_memory_size_bytes", "The host's memory.", host.memTotal],
  ["host_memory_available_bytes", "Memory that is free, or only holds cached files.", host.memAvailable],
  ["host_disk_size_bytes", "The size of the data directory's disk.", host.diskTotalBytes],
  ["host_disk_free_bytes", "Free space on the data directory's disk.", host.diskFreeBytes],
  ["host_disk_read_bytes_total", "Bytes read from all disks.", host.diskReadBytes],
  ["host_disk_reads_total", "Reads from all disks.", host.diskReadCount],
  ["host_disk_written_bytes_total", "Bytes written to all disks.", host.diskWriteBytes],
  ["host_disk_writes_total", "Writes to all disks.", host.diskWriteCount],
  ["host_network_received_bytes_total", "Bytes received from outside the host.", host.netRecvBytes],
  ["host_network_received_packets_total", "Packets received from outside the host.", host.netRecvCount],
  ["host_network_sent_bytes_total", "Bytes sent out of the host.", host.netSentBytes],
  ["host_network_sent_packets_total", "Packets sent out of the host.", host.netSentCount],
  ["host_containers_running", "Running containers of the engine, whoever started them.", host.containers.docker?.containerNum],
  ["host_images", "Images that the engine holds.", host.containers.docker?.imageNum],
]
