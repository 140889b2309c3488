# A job with most of what is carried over. shop.json is what `nomad job run -output` prints for it, less its nulls.
variable "version" {
  type    = string
  default = "2.1"
}

variable "ports" {
  type    = map(number)
  default = { http = "8080", admin = 9000 }
}

variable "zones" {
  type    = set(string)
  default = ["b", "a", "b"]
}

locals {
  image = "${local.name}:${var.version}"
  name  = "shop"
}

job "shop" {
  namespace = "retail"
  meta { team = "till" }

  update {
    max_parallel = 2
    auto_revert  = true
  }

  constraint {
    attribute = attr.cpu.arch
    value     = "amd64"
  }

  group "web" {
    count          = length(var.zones) + 1
    shutdown_delay = "3s"

    constraint { distinct_hosts = true }
    migrate { max_parallel = 2 }

    update {
      max_parallel     = 1
      canary           = 1
      min_healthy_time = "20s"
    }

    affinity {
      attribute = "${attr.unique.hostname}"
      value     = "old"
      weight    = -30
    }

    spread { attribute = "${attr.platform.aws.placement.availability-zone}" }

    network {
      dynamic "port" {
        for_each = var.ports
        labels   = [port.key]
        content { to = port.value }
      }
      port "metrics" {}
    }

    service {
      name = "${JOB}"
      port = "http"
      check_restart { limit = 3 }

      check {
        type     = "http"
        path     = "/up"
        interval = "5s"
        timeout  = "1s"
        header { Host = ["shop.example"] }
      }
    }

    task "Render_Site" {
      driver = "docker"
      lifecycle { hook = "prestart" }

      config {
        image      = local.image
        entrypoint = ["sh", "-c"]
        args       = ["echo $(date) $$ ${NOMAD_ALLOC_INDEX} > ${NOMAD_ALLOC_DIR}/data/index.html"]
      }
    }

    task "serve" {
      driver = "docker"
      user   = "1000:2000"

      config {
        image    = local.image
        command  = "serve"
        args     = ["--config", "local/conf/shop.conf", "--advertise=${NOMAD_ADDR_http}"]
        ports    = keys(var.ports)
        cap_drop = ["all"]
      }

      resources {
        cpu        = 250
        memory     = 128
        memory_max = 256
      }

      template {
        destination   = "local/conf/shop.conf"
        data          = file("shop.conf")
        change_mode   = "signal"
        change_signal = "SIGHUP"
      }

      template {
        destination = "local/shop.env"
        env         = true
        data        = <<-EOT
          # Settings
          export GREETING="good \"day\"" # polite
          MODE = live

          SELF={{ env "NOMAD_IP_http" }}
        EOT
      }

      env = {
        MODE     = "overridden"
        "a.b"    = 12345678901234567890
        ESCAPED  = "$${HOME} %%{ x}"
        NUMBERS  = jsonencode([range(3), range(5, 1), -7 % 3, "2" * 2, 7 / 2, max([1, 5]...), ceil(1.2), parseint("ff", 16), pow(2, 10)])
        FORMAT   = format("%5s|%-4d|%05.1f|%v|%q|%03d%%", "a", 1, 2.25, true, "x", 7)
        TEXT     = join("|", [title("ab cd-e_f"), substr("hello", -3, -1), trim("--a-", "-"), chomp("a\n\n"), indent(2, "a\nb"), upper(trimprefix("xy", "x"))])
        REPLACE  = "${replace("a.b", ".", "/")} ${regex_replace("ab12", "([a-z]+)(\\d+)", "$2-$1")}"
        DIGESTS  = join(" ", [md5("a"), sha1("a"), substr(sha256("a"), 0, 8), base64encode("é"), base64decode("YQ=="), urlencode("a b~*")])
        LISTS    = jsonencode([distinct(concat([1, 2], [2])), flatten([[1], [[2]]]), compact(["", "a"]), slice([1, 2, 3], 1, 2), element([1, 2], 3), sort([10, 9]), chunklist([1, 2, 3], 2), formatlist("%s=%s", ["a", "b"], "c"), split(",", "a,,b")])
        MAPS     = jsonencode([merge({ a = 1 }, null, { a = 2, b = "<" }), zipmap(["k"], [1]), lookup({}, "a", "none"), values({ b = 1, a = 2 }), yamldecode("a: [1, x]"), jsondecode("{\"a\": null}")])
        LOOPS    = jsonencode([{ for key, zone in var.zones : key => upper(zone) if zone != "c" }, { for n in [1, 2, 3] : n % 2 => n... }, [{ a = 1 }, { a = 2 }][*].a])
        FALLBACK = "${try(var.ports.none, "none")} ${can(var.ports["http"])} ${coalesce(null, "x")} ${fileexists("none")} ${!true || 1 < 2 ? "y" : "n"}"
        STRIPPED = "a  \n ${~ "b" ~} \n c"
        HEREDOC  = <<-EOT
            deeper

          %{ for zone in var.zones ~}
          zone ${zone}%{ if zone == "a" } first%{ else } later%{ endif }
          %{ endfor ~}
          last $${kept}
        EOT
      }
    }
  }

  group "cache" {
    disconnect { stop_on_client_after = "30s" }

    reschedule {
      unlimited      = false
      attempts       = 4
      delay          = "10s"
      delay_function = "constant"
    }

    volume "data" {
      type        = "csi"
      source      = "cache"
      per_alloc   = true
      access_mode = "single-node-writer"
    }

    task "redis" {
      driver       = "docker"
      kill_timeout = "20s"
      config { image = "redis:8" }

      volume_mount {
        volume      = "data"
        destination = "/data"
      }
    }
  }
}
