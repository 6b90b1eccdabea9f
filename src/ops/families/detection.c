/* The operators that torchvision's detection models are built on. */
#include "ops/families/layers.h"

static void onnx_nms(tg_lower *lower)
{
    tg_value *boxes = tg_onnx_unsqueeze(lower, tg_onnx_input(lower, "dets"), 0);
    tg_value *scores =
        tg_onnx_unsqueeze(lower, tg_onnx_unsqueeze(lower, tg_onnx_input(lower, "scores"), 0), 0);
    tg_value *overlap =
        tg_onnx_unsqueeze(lower, tg_onnx_input_as(lower, "iou_threshold", TG_F32), 0);
    tg_value *kept =
        TG_ONNX(lower, "NonMaxSuppression", boxes, scores,
                TG_ONNX_SIZES(lower, tg_layer_size(lower->rule, "scores", 0)), overlap);
    /* Each row is an image, a class and a box. */
    tg_onnx_return(lower, tg_onnx_gather(lower, kept, 1, tg_onnx_scalar(lower, TG_I64, 2)));
}

static void infer_roi_align(tg_rule *rule)
{
    tg_sym sizes[] = {tg_layer_size(rule, "rois", 0), tg_layer_size(rule, "input", 1),
                      tg_rule_sym(rule, "pooled_height"), tg_rule_sym(rule, "pooled_width")};
    tg_rule_result_sized(rule, sizes, TG_COUNT(sizes));
}

static void onnx_roi_align(tg_lower *lower)
{
    tg_rule *rule = lower->rule;
    int64_t samples = tg_rule_int(rule, "sampling_ratio");
    tg_onnx_attrs attrs =
        TG_ATTRS(TG_STR("coordinate_transformation_mode",
                        tg_rule_flag(rule, "aligned") ? "half_pixel" : "output_half_pixel"),
                 TG_INT("output_height", tg_rule_int(rule, "pooled_height")),
                 TG_INT("output_width", tg_rule_int(rule, "pooled_width")),
                 TG_INT("sampling_ratio", samples > 0 ? samples : 0),
                 TG_FLOAT("spatial_scale", tg_rule_double(rule, "spatial_scale")));
    /* Each region is the number of an image, and then a box. */
    tg_value *regions = tg_onnx_input(lower, "rois");
    tg_value *images = tg_onnx_gather(lower, regions, 1, tg_onnx_scalar(lower, TG_I64, 0));
    tg_value *boxes = tg_onnx_gather(lower, regions, 1, TG_ONNX_INTS(lower, 1, 2, 3, 4));
    tg_onnx_return(lower, TG_ONNX_WITH(lower, "RoiAlign", attrs, tg_onnx_input(lower, "input"),
                                       boxes, tg_onnx_cast(lower, images, TG_I64)));
}

static const tg_op_row rows[] = {
    {"torchvision::nms(Tensor dets, Tensor scores, float iou_threshold) -> Tensor",
     tg_infer_vector_from_data, onnx_nms, TG_OP_DATA_SIZED},
    {"torchvision::roi_align(Tensor input, Tensor rois, float spatial_scale, SymInt pooled_height, "
     "SymInt pooled_width, int sampling_ratio, bool aligned) -> Tensor",
     infer_roi_align, onnx_roi_align},
};

TG_FAMILY(detection, "Object detection (torchvision)", rows);
